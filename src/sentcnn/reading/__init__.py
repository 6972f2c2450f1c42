"""Reads people's own files.

    lines       bytes -> lines of text
    open_table  a source -> rows of cells, with one module of `parsers` for each file format
    header      rows -> the columns' names
    columns     columns -> the text and label columns
    labels      label cells -> classes (`label_values` also serves labels given from Python)

`labelled` puts these together for training and scoring, and `texts` for texts without labels.
"""
