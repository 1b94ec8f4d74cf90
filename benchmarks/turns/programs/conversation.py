"""A conversation that grows by 1 KB a call. Prints the CPU seconds that its calls took.

Usage: python conversation.py CALLS [CASSETTE]
"""

import sys
import time
from contextlib import nullcontext

from openai import OpenAI
from words import model_url, texts

calls, *cassette = sys.argv[1:]
recorder = nullcontext()
if cassette:
    import vcr

    recorder = vcr.use_cassette(*cassette)

questions = texts(int(calls), 730)
messages = [{"role": "system", "content": "You are a careful analyst."}]
completions = OpenAI(base_url=model_url()).chat.completions
start = time.process_time()
with recorder:
    for question in questions:
        messages.append({"role": "user", "content": question})
        reply = completions.create(model="mock", messages=messages)
        messages.append({"role": "assistant", "content": reply.choices[0].message.content})
print(time.process_time() - start)
