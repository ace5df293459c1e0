"""The compile step, which turns a model into a program for one device.

Halyard's runtime starts this package in a child process. The package does not import `halyard`, so
an installation with no Python extension can run it. `step.compile_model` is the way in.
"""
