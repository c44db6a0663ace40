"""The papers' figures and claims, reproduced with jaxsem's public names. Run `python -m experiments`."""
