// What the page says about each kind of screenful: its title, what to do with it, and why it may be empty.

export const TABS = ["next", "review", "test", "labelled"];

export function describe(view, state) {
  const texts = {
    next: {
      title: "Worth labelling next",
      advice: state.classes.length
        ? "Correct what is wrong with the classes' keys, then accept the rest."
        : "Select photos of one material, then press + and name it.",
      empty: state.left
        ? ["Nothing to suggest yet", "Photos appear here as soon as matrec has looked at them."]
        : ["Every photo is done", state.to_review ? "Some labels are worth a second look under Review." : "Train a model with the command under Train."],
    },
    review: {
      title: "Labels that the model disputes",
      advice: "Correct a label with its class's key, then confirm the rest as they stand.",
      empty: state.working
        ? ["Still looking", "Disputed labels appear here as matrec works through the photos."]
        : ["Nothing to review", "The model has no quarrel with any label that you have not confirmed."],
    },
    test: {
      title: "Drawn at random, to measure accuracy",
      advice: "Nothing is suggested, so that the test is fair. Press each photo's class key.",
      empty: ["No more test photos", "Every photo that was kept back for the test has been drawn."],
    },
    labelled: {
      title: view.text ? `Labelled ${view.text}` : "Labelled and set aside",
      advice: "The latest come first. A class's key changes a label, and Delete takes it away.",
      empty: ["No labels yet", "The photos that you label appear here."],
    },
    likely: {
      title: `Most likely ${view.text}`,
      advice: "The surest come first. Correct what is wrong, then accept the rest.",
      empty: ["No likely photos", "The model suggests this class for none of the photos that are left."],
    },
    similar: {
      title: "More like that photo",
      advice: "The most alike come first. Press A to select them all.",
      empty: ["Nothing to compare", "No unlabelled photo is ready to be compared with that one."],
    },
    search: {
      title: `Best matches for “${view.text}”`,
      advice: "Select those that fit, and press their class's key.",
      empty: ["Nothing to search", "No unlabelled photo is ready to be searched."],
    },
  };
  return texts[view.kind];
}
