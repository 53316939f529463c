"""Looks into a Rookery program from GDB. It only reads memory, so a core file will do."""
