"""Texts and labels in, a model and answers out. Nothing here reads a user's data from a file.

Kim's CNN is four things. The rest serves them.

    the vocabulary     text/vocabulary.py
    the word vectors   training/initialization.py
    the CNN            model/network.py
    the trainer        engines/native.py for a step, training/loop.py for the epochs, and
                       training/pipeline.py for a whole run
"""
