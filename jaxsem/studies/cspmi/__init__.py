"""The command cspmi."""
