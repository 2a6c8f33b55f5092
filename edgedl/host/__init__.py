"""Runs models and plugins on this machine."""
