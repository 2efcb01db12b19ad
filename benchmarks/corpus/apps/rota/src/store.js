import { readFile, rename, writeFile } from 'node:fs/promises';
import { NotFound } from './errors.js';

/** Keeps records by kind and id. Callers always get copies. */
export class MemoryStore {
  constructor(tables = {}) {
    this.tables = tables;
  }

  table(kind) {
    return (this.tables[kind] ??= []);
  }

  async get(kind, id) {
    const record = this.table(kind).find((row) => row.id === id);
    if (!record) throw new NotFound(`${id} is not among the ${kind}`);
    return structuredClone(record);
  }

  async list(kind, matches = () => true) {
    return structuredClone(this.table(kind).filter(matches));
  }

  async put(kind, record) {
    const rows = this.table(kind);
    const index = rows.findIndex((row) => row.id === record.id);
    rows[index === -1 ? rows.length : index] = structuredClone(record);
    await this.flush();
  }

  async flush() {}
}

export class FileStore extends MemoryStore {
  #writing = Promise.resolve();

  constructor(path, tables) {
    super(tables);
    this.path = path;
  }

  static async open(path) {
    try {
      return new FileStore(path, JSON.parse(await readFile(path, 'utf8')));
    } catch (error) {
      if (error.code !== 'ENOENT') throw error;
      return new FileStore(path);
    }
  }

  async flush() {
    const written = this.#writing.then(async () => {
      await writeFile(`${this.path}.new`, JSON.stringify(this.tables));
      await rename(`${this.path}.new`, this.path);
    });
    this.#writing = written.catch(() => {});
    await written;
  }
}
