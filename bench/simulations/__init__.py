"""Seeded simulations on synthetic patients: do intervals, p-values and verdicts keep their word?"""
