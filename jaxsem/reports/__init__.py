"""The tables and plots that several commands share."""
