"""This script reads a JSON list of texts, and prints how many tokens Mistral's Tekken tokenizer finds in each text."""

import json
import sys

from mistral_common.tokens.tokenizers.mistral import MistralTokenizer  # type: ignore[import-not-found]

tokenizer = MistralTokenizer.v3(is_tekken=True).instruct_tokenizer.tokenizer
json.dump([len(tokenizer.encode(text, bos=False, eos=False)) for text in json.load(sys.stdin)], sys.stdout)
