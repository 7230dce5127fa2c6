import os

import redis


def expect(got, want):
    assert got == want, f"got {got!r}, want {want!r}"


client = redis.Redis.from_url(os.environ["REDIS_URL"])

expect(client.mget("shop:1", "shop:2"), [b'{"id":1,"name":"Corner Bakery"}', None])
expect(client.hgetall("fields:1"), {b"id": b"1", b"name": b"Corner Bakery"})
client.rpush("asks", "rename")
expect(tuple(client.blpop("answers", 0)), (b"answers", b"renamed"))
client.execute_command("CACHE.SYNC")
expect(client.get("shop:1"), b'{"id":1,"name":"Renamed"}')

client.set("bytes", b"\x00\xff\r\n", ex=3600)
expect(client.get("bytes"), b"\x00\xff\r\n")
client.zadd("scores", {"a": 1.5})
expect(client.zscore("scores", "a"), 1.5)
expect(client.register_script("return redis.call('INCRBY', KEYS[1], 2)")(["count"]), 2)
expect(client.pipeline().incr("count").hget("fields:1", "name").execute(), [3, b"Renamed"])
expect(list(client.scan_iter("sco*")), [b"scores"])
expect(client.info()["loading"], 0)

with client.pipeline() as transaction:
    transaction.watch("count")
    client.incr("count")
    transaction.multi()
    try:
        transaction.delete("count").execute()
    except redis.WatchError:
        pass
expect(client.get("count"), b"4")

with client.lock("lock", timeout=60) as lock:
    expect(client.lock("lock").acquire(blocking=False), False)
    expect(lock.extend(60), True)

news = client.pubsub()
news.subscribe("news")
messages = news.listen()
expect(next(messages)["type"], "subscribe")
expect(client.publish("news", "open"), 1)
expect(next(messages)["data"], b"open")
print("redis-py", redis.__version__)
