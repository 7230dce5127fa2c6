import { deepEqual } from "node:assert/strict";
import { once } from "node:events";
import Redis from "ioredis";

const client = new Redis(process.env.REDIS_URL);
const other = client.duplicate();

// Sent without waiting, so the misses overlap on one connection.
deepEqual(await Promise.all([client.get("shop:1"), client.get("shop:2"), client.hgetall("fields:1")]), [
  '{"id":1,"name":"Corner Bakery"}',
  null,
  { id: "1", name: "Corner Bakery" },
]);
await client.rpush("asks", "rename");
deepEqual(await client.blpop("answers", 0), ["answers", "renamed"]);
await client.call("CACHE.SYNC");
deepEqual(await client.get("shop:1"), '{"id":1,"name":"Renamed"}');

const bytes = Buffer.from([0, 255, 13, 10]);
await client.set("bytes", bytes, "EX", 3600);
deepEqual(await client.getBuffer("bytes"), bytes);
await client.zadd("scores", 1.5, "a");
deepEqual(await client.zrange("scores", 0, -1, "WITHSCORES"), ["a", "1.5"]);
client.defineCommand("addTwo", { numberOfKeys: 1, lua: "return redis.call('INCRBY', KEYS[1], 2)" });
deepEqual([await client.addTwo("count"), await client.addTwo("count")], [2, 4]);
deepEqual(await client.multi().incr("count").hget("fields:1", "name").exec(), [[null, 5], [null, "Renamed"]]);

await client.watch("count");
await other.incr("count");
deepEqual(await client.multi().del("count").exec(), null);

await other.subscribe("news");
const message = once(other, "message");
deepEqual(await client.publish("news", "open"), 1);
deepEqual(await message, ["news", "open"]);
await Promise.all([client.quit(), other.quit()]);
