"""From files and strings to tokens, ids and labels."""
