"""Asks each vendor's own SDK the same thing, whole and streamed, and prints what it understood."""

import json
import sys

import anthropic
import openai
from google import genai

import agtrace

URL = sys.argv[1]
SYSTEM, QUESTION, ANSWER = "Be brief.", "Weather?", '{"error": "which city?"}'
gpt = openai.OpenAI(base_url=f"{URL}/v1", api_key="mock-key", max_retries=0)
claude = anthropic.Anthropic(base_url=URL, api_key="mock-key", max_retries=0)
google = genai.Client(api_key="mock-key", http_options={"base_url": URL})


@agtrace.agent
def openai_chat(streamed):
    call = {"id": "call_0", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": SYSTEM},
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_0", "content": ANSWER},
    ]
    if streamed:
        with gpt.chat.completions.stream(model="gpt-4o", messages=messages) as stream:
            reply = stream.get_final_completion()
    else:
        reply = gpt.chat.completions.create(model="gpt-4o", messages=messages)
    said = reply.choices[0].message
    return said.content, [json.loads(call.function.arguments) for call in said.tool_calls or ()]


@agtrace.agent
def openai_responses(streamed):
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": QUESTION}]},
        {"type": "function_call", "call_id": "call_0", "name": "weather", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "call_0", "output": ANSWER},
    ]
    request = {"model": "gpt-4o", "instructions": SYSTEM, "input": items}
    if streamed:
        with gpt.responses.stream(**request) as stream:
            text = "".join(e.delta for e in stream if e.type == "response.output_text.delta")
            reply = stream.get_final_response()
    else:
        reply = gpt.responses.create(**request)
        text = reply.output_text
    return text, [json.loads(i.arguments) for i in reply.output if i.type == "function_call"]


@agtrace.agent(name="anthropic")
def anthropic_messages(streamed):
    call = {"type": "tool_use", "id": "call_0", "name": "weather", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "call_0", "content": ANSWER}
    messages = [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": [call]},
        {"role": "user", "content": [result]},
    ]
    request = {"model": "claude-haiku-4-5", "max_tokens": 9, "system": SYSTEM, "messages": messages}
    if streamed:
        with claude.messages.stream(**request) as stream:
            blocks = stream.get_final_message().content
    else:
        blocks = claude.messages.create(**request).content
    text = "".join(block.text for block in blocks if block.type == "text")
    return text, [block.input for block in blocks if block.type == "tool_use"]


@agtrace.agent
def gemini(streamed):
    call = {"id": "call_0", "name": "weather", "args": {}}
    result = {"id": "call_0", "name": "weather", "response": json.loads(ANSWER)}
    contents = [
        {"role": "user", "parts": [{"text": QUESTION}]},
        {"role": "model", "parts": [{"function_call": call}]},
        {"role": "user", "parts": [{"function_response": result}]},
    ]
    config = {"system_instruction": SYSTEM}
    request = {"model": "gemini-2.5-flash", "contents": contents, "config": config}
    if streamed:
        replies = google.models.generate_content_stream(**request)
    else:
        replies = [google.models.generate_content(**request)]
    parts = [part for reply in replies for part in reply.parts if not part.thought]
    text = "".join(part.text or "" for part in parts)
    return text, [part.function_call.args for part in parts if part.function_call]


for ask in (openai_chat, openai_responses, anthropic_messages, gemini):
    for streamed in (False, True):
        print(json.dumps(ask(streamed)))
