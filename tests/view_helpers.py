"""What the tests of widgets share."""


def title_at(explorer, **values):
    for name, value in values.items():
        explorer.controls[name].value = value
    assert explorer.status.value == ""
    return explorer.figure.get_suptitle()
