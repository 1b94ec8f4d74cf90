"""What is new in a text that grows."""

from hypothesis import given
from hypothesis import strategies as st

from agtrace.values.growth import added_text, shared_length


@given(st.text("ab"), st.text("ab"))
def test_the_shared_length_is_that_of_the_common_prefix(one, other):
    shared = shared_length(one, other)
    assert one[:shared] == other[:shared]
    assert shared == min(len(one), len(other)) or one[shared] != other[shared]


def test_a_prompt_that_grows_before_its_last_line_is_read_from_there():
    story, texts = "".join(f"Line {number} of the story.\n" for number in range(500)), {}
    assert added_text(first := f"{story}What next?", texts) == first
    added = added_text(f"{story}The ship sank.\nWhat next?", texts)
    assert added.endswith("story.\nThe ship sank.\nWhat next?")
    assert len(added) < 200


def test_a_text_that_was_cut_short_or_changed_earlier_is_read_whole():
    story, texts = "".join(f"Line {number} of the story.\n" for number in range(500)), {}
    for text in (story, f"{story}More.", story.replace("Line 200", "Chapter 200"), story[:5000]):
        added = added_text(text, texts)
        assert added == text or text.endswith("More.")
