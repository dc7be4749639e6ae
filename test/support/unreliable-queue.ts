// Stands between the Worker and its own queue consumer, and loses, repeats and delays the messages.
import { randomOf } from "./random.ts";

export class UnreliableQueue {
  /** How many messages met each fate. */
  fates = { lost: 0, late: 0, repeated: 0, prompt: 0 };
  #service;
  #databases;
  #random;
  #late = [];
  #turn;

  /** The service must be set to `holdsMessages`. `databases` are those that have its chores. */
  constructor(service, databases, seed) {
    [this.#service, this.#databases, this.#random] = [service, databases, randomOf(seed)];
    this.#turn = seed;
  }

  /** Makes every chore due, as if its delay or another consumer's claim had run out. */
  async #letTimePass() {
    for (const db of this.#databases) await db.prepare("UPDATE chores SET due_at = 0").run();
  }

  /** Passes on some of the messages that have been sent. Fates go round in turn, so that a short run meets them all. */
  async deliverSome() {
    const due = this.#late.splice(0, this.#random.below(2));
    for (const message of await this.#service.takeMessages()) {
      const fate = Object.keys(this.fates)[this.#turn++ % 4];
      this.fates[fate]++;
      if (fate === "late") this.#late.push(message);
      if (fate === "repeated") due.push(message, message);
      if (fate === "prompt") due.push(message);
    }
    if (due.length === 0) return;
    await this.#letTimePass();
    await Promise.all(due.map((message) => this.#service.deliver(message)));
  }

  /** Delivers the late messages, and every other until no more is sent. */
  async drain() {
    for (;;) {
      const messages = [...this.#late.splice(0), ...(await this.#service.takeMessages())];
      if (messages.length === 0) return;
      await this.#letTimePass();
      for (const message of messages) await this.#service.deliver(message);
    }
  }
}
