"""The typed signature and the help of each public function.

Each function only passes its arguments on, grouped in the sections of `options/`. A test checks
that the signatures agree with those sections.
"""
