from langchain_core.messages import HumanMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from words import STREAMED, converse, look_up

model, history = ChatOpenAI(model="gpt-4o-mini", streaming=STREAMED).bind_tools([look_up]), []


async def clerk(state):
    return {"messages": [await model.ainvoke(state["messages"])]}


builder = StateGraph(MessagesState).add_node(clerk).add_node(ToolNode([look_up]))
builder.add_edge(START, "clerk").add_edge("tools", "clerk")
graph = builder.add_conditional_edges("clerk", tools_condition).compile()


async def take_turn(name, question):
    history[:] = (await graph.ainvoke({"messages": [*history, HumanMessage(question)]}))["messages"]


converse(take_turn)
