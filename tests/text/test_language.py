from hermes_mcp.model.conversation import make_ref
from hermes_mcp.text.language import fit_line
from tests.support.histories import refs_in


def test_a_line_is_never_cut_inside_a_ref():
    ref = make_ref("a picture")

    found = {tuple(refs_in(fit_line(f"See [image {ref}] for the chart", limit))) for limit in range(2, 50)}

    assert found == {(), (ref,)}
