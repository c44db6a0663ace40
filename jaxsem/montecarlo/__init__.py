"""Running trials over devices and hosts, and keeping them in a folder. It knows no science."""
