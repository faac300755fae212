blocks:
  grouped:
    params: {out: ~, groups: 4}
    layers: [conv: {out: $out, groups: $groups}]
  stage:
    params: {base: ~}
    layers: [grouped: {repeat: 20, out: $base + 4 * ($i > 1) + 2 * ($i > 2)}]
