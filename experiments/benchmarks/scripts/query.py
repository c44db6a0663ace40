"""The best answers to one question, by gensim."""

from gensim.models import KeyedVectors


def main(vectors: str, a: str, b: str, c: str) -> list[float]:
    answers = KeyedVectors.load_word2vec_format(vectors).most_similar([b, c], [a])
    return [cosine for _, cosine in answers]
