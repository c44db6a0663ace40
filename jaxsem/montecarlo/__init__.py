"""Runs trials over devices and hosts, and keeps them in a folder. It knows no science."""
