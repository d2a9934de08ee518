"""Runs the product and its real peers for the system tests. The fixtures are in conftest.py."""
