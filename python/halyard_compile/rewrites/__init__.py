"""Rewrites of what the compiler handles badly or wrongly. A recipe lists those that it applies.

Each takes a model and the device's description, changes the model in place, and leaves alone
whatever it does not recognise.
"""
