from replayscope.present.text import inert


def test_inert_covers_every_control_that_it_claims():
    controls = [*range(9), *range(11, 32), *range(0x7F, 0xA0), 0x61C, 0x200E, 0x200F]
    controls += [*range(0x2028, 0x202F), *range(0x2066, 0x206A), 0xDCE9]
    assert all(inert(chr(code)).isprintable() and inert(chr(code)) for code in controls)
    assert inert("a\tb\r\nc 👩‍💻") == "a\tb\nc 👩‍💻"
