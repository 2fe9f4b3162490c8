"""The daemon's peer: a plain aiomqtt loop that only echoes, awaiting each QoS 1 publish."""

import asyncio
import socket
import sys

import aiomqtt


async def echo(port):
    # Without this option it would mostly wait for Nagle's delay, and be an easy peer.
    options = [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)]
    async with aiomqtt.Client("127.0.0.1", port, socket_options=options) as client:
        await client.subscribe("echo/in", qos=1)
        print("subscribed", flush=True)
        async for message in client.messages:
            await client.publish("echo/out", message.payload, qos=1)


if __name__ == "__main__":
    asyncio.run(echo(int(sys.argv[1])))
