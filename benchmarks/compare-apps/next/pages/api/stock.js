export default function stock(_, response) {
  response.json(Array.from({ length: 2000 }, (_, id) => ({ id, left: id % 7 })));
}
