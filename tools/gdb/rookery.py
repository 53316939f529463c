"""Gives GDB the `rookery` commands: `source` this file, and see `help rookery`."""
import os
import sys


def load_rookery_commands() -> None:
    # If another Python script has sourced this one, __file__ is that script.
    folder = os.path.dirname(os.path.realpath(load_rookery_commands.__code__.co_filename))
    writes_no_bytecode = sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # a package manager would not know of it
    sys.path.insert(0, folder)
    try:
        from rookery_gdb import commands
        commands.register()
    finally:
        sys.path.remove(folder)
        sys.dont_write_bytecode = writes_no_bytecode


load_rookery_commands()
