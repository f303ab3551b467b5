export const getServerSideProps = async () => ({ props: { text: await globalThis.answer('late') } });

export default function Order({ text }) {
  return <p>{text}</p>;
}
