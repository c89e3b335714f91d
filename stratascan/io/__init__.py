"""From the bytes of a file to a table, and back.

Each format has a module or a folder. A new one needs a ``read`` function and a row in
``readers.FORMATS``.
"""
