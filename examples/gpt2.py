"""Continue a sentence with GPT-2. Needs `pip install tokenizers`."""

import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import archspec

REPOSITORY = "openai-community/gpt2"

tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
model = archspec.build("gpt2", weights=f"hf:{REPOSITORY}").eval()

tokens = tokenizer.encode("The Eiffel Tower stands in the middle of").ids
with torch.no_grad():
    for _ in range(12):
        scores = model(torch.tensor([tokens]))
        tokens.append(int(scores[0, -1].argmax()))
print(tokenizer.decode(tokens))
