declare module '*.css';

// The package has no types. These are the parts that the page uses.
declare module 'd3-flame-graph' {
  export interface Cell<Datum> {
    data: Datum;
    parent: Cell<Datum> | null;
    children?: Cell<Datum>[];
  }

  export interface FlameGraph<Datum> {
    (selection: unknown): void;
    width(pixels: number): this;
    cellHeight(pixels: number): this;
    minFrameSize(pixels: number): this;
    inverted(rootOnTop: boolean): this;
    transitionDuration(milliseconds: number): this;
    resetHeightOnZoom(reset: boolean): this;
    sort(compare: (a: Cell<Datum>, b: Cell<Datum>) => number): this;
    getName(name: (cell: Cell<Datum>) => string): this;
    setLabelHandler(label: (cell: Cell<Datum>) => string): this;
    setColorMapper(colour: (cell: Cell<Datum>) => string): this;
    onClick(listener: (cell: Cell<Datum>) => void): this;
    onHover(listener: (cell: Cell<Datum>) => void): this;
    zoomTo(cell: Cell<Datum>): void;
  }

  export default function flamegraph<Datum>(): FlameGraph<Datum>;
}
