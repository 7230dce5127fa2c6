import { deepEqual, rejects } from "node:assert/strict";
import { createClient, WatchError } from "redis";

const client = await createClient({ url: process.env.REDIS_URL }).connect();
const other = await client.duplicate().connect();

deepEqual(await client.mGet(["shop:1", "shop:2"]), ['{"id":1,"name":"Corner Bakery"}', null]);
deepEqual({ ...(await client.hGetAll("fields:1")) }, { id: "1", name: "Corner Bakery" });
await client.rPush("asks", "rename");
deepEqual(await client.blPop("answers", 0), { key: "answers", element: "renamed" });
await client.sendCommand(["CACHE.SYNC"]);
deepEqual(await client.get("shop:1"), '{"id":1,"name":"Renamed"}');

await client.zAdd("scores", { score: 1.5, value: "a" });
deepEqual(await client.zRangeWithScores("scores", 0, -1), [{ value: "a", score: 1.5 }]);
deepEqual(await client.eval("return redis.call('INCRBY', KEYS[1], 2)", { keys: ["count"] }), 2);
deepEqual(await client.multi().incr("count").hGet("fields:1", "name").exec(), [3, "Renamed"]);

await client.watch("count");
await other.incr("count");
await rejects(client.multi().del("count").exec(), WatchError);

let deliver;
const message = new Promise((resolve) => (deliver = resolve));
await other.subscribe("news", deliver);
deepEqual(await client.publish("news", "open"), 1);
deepEqual(await message, "open");
await Promise.all([client.close(), other.close()]);
