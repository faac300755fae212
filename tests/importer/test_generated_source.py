"""Forms of spec that imports lead to, and that people seldom write."""

import archspec


def test_a_repeat_of_two_unlike_blocks_builds(network):
    model = archspec.build(
        network("""
        input: [4, 8, 8]
        blocks:
          unit:
            params: {width: ~, join: ~}
            layers:
              $join: [conv: $width, conv: $in]
        layers:
          - unit: {repeat: 2, width: 6 if $i == 0 else 5, join: sequence if $i == 0 else residual}
        """)
    )
    assert [block.conv.out_channels for block in model.unit] == [6, 5]
