"""The `parlab` command: doctor, lab, topics and grade."""
