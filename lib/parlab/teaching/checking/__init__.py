"""How `check` works inside: reading an answer, stopping it, explaining its errors and ranking its speed."""
