name: unet
description: U-Net (Ronneberger et al. 2015) with padding and batch norm. It scores every pixel.
input: [3, 256, 256]  # each size must be a multiple of 16; 1-D and 3-D inputs work too
params:
  classes: 2
  width: 64  # at full size; each level down doubles it

blocks:
  double_conv:
    params: {out: ~}
    layers:
      - conv: {name: conv1, out: $out, kernel: 3, padding: half, bias: false, init: kaiming_fan_in}
      - batch_norm: {name: bn1}
      - relu: {name: relu1}
      - conv: {name: conv2, kernel: 3, padding: half, bias: false, init: kaiming_fan_in}
      - batch_norm: {name: bn2}
      - relu: {name: relu2}

  down:
    layers:
      - max_pool: 2
      - double_conv: 2 * $in

  up:  # doubles the size, and joins the encoder's map of that size
    params: {skip: ~}
    layers:
      - concat:
          - use: $skip
          - conv_transpose: {out: $in / 2, kernel: 2, stride: 2}
      - double_conv: $in / 2

layers:
  - double_conv: {name: encoder1, out: $width, expect: [64, 256, 256]}
  - down: {name: encoder2}
  - down: {name: encoder3}
  - down: {name: encoder4}
  - down: {name: bottom, expect: [1024, 16, 16]}
  - up: {name: decoder4, skip: encoder4}
  - up: {name: decoder3, skip: encoder3}
  - up: {name: decoder2, skip: encoder2}
  - up: {name: decoder1, skip: encoder1, expect: [64, 256, 256]}
  - conv: {name: head, out: $classes}

expect: {output: [2, 256, 256], parameters: 31_037_698, macs: 48_171_581_440}
