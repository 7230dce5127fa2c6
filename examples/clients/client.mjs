// Reads the shop example's keys. Needs node-redis: npm install redis
import { createClient } from "redis";

const cache = await createClient({ url: process.env.REDIS_URL ?? "redis://127.0.0.1:6379" }).connect();

// Tiercel loads a missing key from MySQL. A missing row is null.
console.log(JSON.parse(await cache.get("shop:1")).name);
console.log(await cache.get("shop:404"));

// After a commit of your own, this makes the next read show it.
await cache.sendCommand(["CACHE.SYNC"]);

// Other keys are ordinary Redis keys.
await cache.setEx("greeting", 60, "hello");
console.log(await cache.get("greeting"));
await cache.close();
