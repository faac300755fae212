"""Train a small GPT on the characters of a text, and let it go on writing.

python examples/character_gpt.py TEXT_FILE runs/gpt
"""

import sys
from pathlib import Path

import torch
from torch.nn.functional import cross_entropy
from torch.utils.data import TensorDataset

import archspec

CONTEXT = 64


def windows(tokens):
    """Each item is a stretch of the text, with the same stretch one character later."""
    rows = tokens.unfold(0, CONTEXT + 1, CONTEXT)
    return TensorDataset(rows[:, :-1], rows[:, 1:])


def next_character_loss(logits, targets):
    return cross_entropy(logits.flatten(0, 1), targets.flatten())


def accuracy(logits, targets):
    return (logits.argmax(-1) == targets).float().mean()


def main(file, out, epochs=3):
    text = Path(file).read_text(encoding="utf-8")
    alphabet = sorted(set(text))
    numbers = {character: number for number, character in enumerate(alphabet)}
    tokens = torch.tensor([numbers[character] for character in text])
    cut = len(tokens) * 9 // 10

    run = archspec.train(
        "gpt2",
        (windows(tokens[:cut]), windows(tokens[cut:])),
        out,
        params={
            "vocabulary": len(alphabet),
            "context": CONTEXT,
            "width": 128,
            "depth": 3,
            "heads": 4,
        },
        input=(CONTEXT,),
        loss=next_character_loss,
        metrics=[accuracy],
        epochs=int(epochs),
        batch_size=32,
        lr=3e-3,
    )

    model, written = run.model(), tokens[cut : cut + CONTEXT].tolist()
    with torch.no_grad():
        for _ in range(200):
            logits = model(torch.tensor([written[-CONTEXT:]]))[0, -1]
            written.append(int(torch.multinomial((logits / 0.7).softmax(0), 1)))
    print("".join(alphabet[number] for number in written))


if __name__ == "__main__":
    main(*sys.argv[1:])
