"""Attribute models, their priors, closed forms and perturbations."""
