"""An asyncio service on the given port. A request is a line, which may name a hitch."""
import asyncio
import gc
import sys

gc.disable()
sessions = [[i] for i in range(900000)]


def render_report() -> None:
    sum(i * i for i in range(1000000))


def sweep_sessions() -> None:
    gc.collect()


async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while request := await reader.readline():
        if request == b"render_report\n":
            render_report()
        elif request == b"sweep_sessions\n":
            sweep_sessions()
        writer.write(b"done\n")


async def main() -> None:
    await (await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))).serve_forever()


asyncio.run(main())
