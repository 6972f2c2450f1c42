"""Reads people's own files: bytes to lines, lines to rows, rows to columns, columns to examples."""
