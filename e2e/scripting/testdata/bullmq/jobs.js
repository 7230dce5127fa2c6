// Usage: node jobs.js HOST PORT. Exits with status 0 if every kind of job ran as it should.
const assert = require('node:assert/strict');
const { Queue, QueueEvents, Worker, FlowProducer } = require('bullmq');

const connection = { host: process.argv[2], port: Number(process.argv[3]) };

// run adds jobs to a new queue, then lets a worker at them, and returns how each ended.
async function run(name, add, work, concurrency = 1) {
  const queue = new Queue(name, { connection });
  const events = new QueueEvents(name, { connection, lastEventId: '0-0' });
  const jobs = await add(queue);
  const worker = new Worker(name, work, { connection, concurrency });
  events.setMaxListeners(0);
  queue.setMaxListeners(0);
  const ends = await Promise.all(jobs.map((job) => job.waitUntilFinished(events).catch((error) => `failed: ${error.message}`)));
  await Promise.all([worker.close(), events.close()]);
  assert.deepEqual(await queue.getJobCounts('waiting', 'active', 'delayed', 'prioritized'), { waiting: 0, active: 0, delayed: 0, prioritized: 0 });
  await queue.obliterate();
  await queue.close();
  console.log(`${name}: ${jobs.length} jobs`);
  return ends;
}

async function main() {
  let turn = 0;
  const prioritised = (queue) => queue.addBulk([3, 1, 4, 2].map((priority) => ({ name: 'job', data: {}, opts: { priority } })));
  assert.deepEqual(await run('prioritised', prioritised, async () => ++turn), [3, 1, 4, 2]);

  const delayed = (queue) => queue.addBulk([600, 200].map((delay) => ({ name: 'job', data: { delay }, opts: { delay } })));
  assert.deepEqual(await run('delayed', delayed, async (job) => Date.now() - job.timestamp >= job.data.delay), [true, true]);

  const retried = (queue) => queue.addBulk([3, 2].map((attempts) => ({ name: 'job', data: {}, opts: { attempts, backoff: { type: 'exponential', delay: 50 } } })));
  const thirdTime = async (job) => {
    if (job.attemptsMade < 2) throw new Error('not yet');
    return job.attemptsMade + 1;
  };
  assert.deepEqual(await run('retried', retried, thirdTime), [3, 'failed: not yet']);

  const numbers = Array.from({ length: 500 }, (_, i) => i);
  const many = (queue) => queue.addBulk(numbers.map((n) => ({ name: 'job', data: { n } })));
  assert.deepEqual(await run('many', many, async (job) => job.data.n, 20), numbers);

  const flows = new FlowProducer({ connection });
  const children = [5, 7].map((n) => ({ name: 'child', queueName: 'flow', data: { n } }));
  const flow = async () => [(await flows.add({ name: 'parent', queueName: 'flow', children })).job];
  const sum = async (job) => job.data.n ?? Object.values(await job.getChildrenValues()).reduce((a, b) => a + b);
  assert.deepEqual(await run('flow', flow, sum), [12]);
  await flows.close();
}

setTimeout(() => assert.fail('the jobs took more than a minute'), 60_000).unref();
main();
