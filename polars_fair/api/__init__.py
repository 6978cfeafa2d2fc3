"""The typed signature and the help of each public function.

Each only hands its arguments on, in the sections of `options/`. A test holds the two together.
"""
