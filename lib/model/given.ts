/** A class that extends this adds its private fields to the object that it is given. The program cannot see them. */
export class Given {
  constructor(object: object) {
    // biome-ignore lint/correctness/noConstructorReturn: the subclass then adds its fields to that object
    return object;
  }
}
