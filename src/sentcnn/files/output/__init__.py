"""Answers in, bytes out: what the writers of all formats share, and the folder that `-o` names."""
