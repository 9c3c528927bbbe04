import swar


def test_every_public_name_resolves():
    assert [getattr(swar, name).__name__.removeprefix("swar.") for name in swar.__all__] == swar.__all__
    assert not hasattr(swar, "nothing")
