"""Reads people's own files. Every command takes the same three steps:

    source   a path or a pipe -> its bytes, unpacked and in UTF-8
    formats  those bytes -> `batches` of records, each still in its original form
    table    a sample of the records -> the header, and the `columns` that hold texts and labels

`labelled` adds `labels` to these for training and scoring, and `corrections` joins several files.
`texts` streams the records of files that need no labels, and `output` writes their answers.
"""
