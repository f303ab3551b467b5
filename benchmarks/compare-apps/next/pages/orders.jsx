import slowDown from '../../slow-down.js';

export function getServerSideProps() {
  slowDown();
  return { props: { orders: Array.from({ length: 600 }, (_, id) => ({ id, name: `order ${id}` })) } };
}

export default function Orders({ orders }) {
  return (
    <ul>
      {orders.map(({ id, name }) => (
        <li key={id}>
          <a href={`/orders/${id}`}>{name}</a>
        </li>
      ))}
    </ul>
  );
}
