"""The accuracy of word vectors, by gensim. It has no intervals."""

from gensim.models import KeyedVectors


def main(vectors: str, questions: str) -> float:
    return KeyedVectors.load_word2vec_format(vectors).evaluate_word_analogies(questions)[0]
