"""asyncio scenes. Each says "ready" just before it gets stuck."""

import asyncio
import sys
import threading


async def take_réquest(queue):
    await queue.get()


async def serve(queue):
    await take_réquest(queue)


async def heartbeat():
    await asyncio.sleep(1000)


async def gathers():
    queue = asyncio.Queue()
    asyncio.get_running_loop().call_later(0.01, print, "ready")
    await asyncio.gather(heartbeat(), serve(queue), serve(queue))


async def drains():
    worker = asyncio.create_task(serve(asyncio.Queue()))
    asyncio.get_running_loop().call_later(0.01, print, "ready")
    await asyncio.Event().wait()
    await worker


async def blocks_the_loop():
    worker = asyncio.create_task(serve(asyncio.Queue()))
    await asyncio.sleep(0)
    print("ready")
    threading.Event().wait()
    await worker


sys.stdout.reconfigure(line_buffering=True)


async def sets_timers():
    loop = asyncio.get_running_loop()
    timers = [loop.call_later(seconds, print) for seconds in (10_000, 20_000, 30_000)]
    timers[1].cancel()
    print("ready", flush=True)
    await asyncio.Event().wait()


asyncio.run(globals()[sys.argv[1]]())
