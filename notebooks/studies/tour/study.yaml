# Made up, to fill every section of every notebook. Each comment says which sections a setting fills.
# make.py wrote the data files.
name: tour
description: Every text, model and score here is made up. The study fills each section, to show what to supply.
claim:
  model: word pairs
  over: [single words, keywords]
  tasks: [films, books, errands]  # several tasks: aggregations, left-out tasks and sensitivity
require: [scaling, robustness, contamination, ranking]

# Examples and models that evalbook runs: curves, perturbations, shortcuts, the attack and the planted leak.
tasks:
  films: {data: films.csv, item: id, input: text, target: label, split: split, attributes: [genre, written]}
  books: {data: books.csv, item: id, input: text, target: label, split: split, attributes: [genre]}
  plays: {data: plays.csv, item: id, input: text, target: label, split: split}  # outside the claim
models:
  word pairs: {import: "models.py:word_pairs", seeds: 3}  # seeds
  single words: {import: "models.py:single_words"}
  keywords: {import: "models.py:keywords"}

results:
  # `params` and `tokens`: the joint law and task training. `cost`: the frontier. `date`: months, reuse and drift.
  - published.csv
  - trials.csv  # `repeat`: more tries, and what to run next. With `cost`: equal cost.
  - votes.csv  # ratings, and with a `judge` column, the judges

scaling: {resource: train_size, sizes: [32, 64, 128], draws: 3}

robustness:
  perturbations: [keyboard, contractions]
  severities: [0.1, 0.5]
  attack: {items: 10, queries: 10, edits: 2}
  words: {thing: [film, book, play]}
  tests:  # behaviour
    - {name: praise, capability: vocabulary, templates: ["the {thing} is great"], expect: pos}
    - {name: denied praise, capability: negation, templates: ["the {thing} is not good"], expect: neg}

contamination:
  corpus: web.jsonl  # the scan
  item_date: written  # with `cutoffs`: items from before and after training
  cutoffs: {word pairs: "2024-01-01", single words: "2024-01-01"}
  twins: {films: sequels}  # the fresh twin
  membership: {measured: membership.csv}  # the published order, and membership scores

ranking:
  replications: {second edition: replication.csv}
