"""Reads the shop example's keys. Needs redis-py: pip install redis"""

import json
import os

import redis

cache = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6379"))

# Tiercel loads a missing key from MySQL. A missing row is None.
print(json.loads(cache.get("shop:1"))["name"])
print(cache.get("shop:404"))

# After a commit of your own, this makes the next read show it.
cache.execute_command("CACHE.SYNC")

# Other keys are ordinary Redis keys.
cache.set("greeting", "hello", ex=60)
print(cache.get("greeting").decode())
