"""Seeded simulations of the validation table, floors, the search for subgroups, and sites."""
